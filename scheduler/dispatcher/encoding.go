package dispatcher

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/vmihailenco/msgpack/v5/msgpcode"

	"github.com/muster/muster/events"
)

// isMsgpack tells the two encodings of a request apart: no JSON text starts as a msgpack map does.
func isMsgpack(body []byte) bool {
	return len(body) > 0 && (msgpcode.IsFixedMap(body[0]) || body[0] == msgpcode.Map16 || body[0] == msgpcode.Map32)
}

// decodeBody reads a request in either encoding. An empty body is an empty request.
func decodeBody[Request any](body []byte) (request Request, err error) {
	switch {
	case isMsgpack(body):
		err = events.Unmarshal(body, &request)
	case len(bytes.TrimSpace(body)) > 0:
		d := json.NewDecoder(bytes.NewReader(body))
		d.DisallowUnknownFields()
		if err = d.Decode(&request); err == nil {
			if _, rest := d.Token(); !errors.Is(rest, io.EOF) {
				err = errors.New("something follows the JSON object")
			}
		}
	}
	if err != nil && events.CodeOf(err) == "" {
		err = events.Errorf(events.CodeInvalid, "reading the request: %v", err)
	}
	return request, err
}

// refusalOf gives any error a code.
func refusalOf(err error) *events.Error {
	code := events.CodeOf(err)
	switch {
	case code != "":
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded):
		code = events.CodeUnavailable
	default:
		code = events.CodeInternal
	}
	return &events.Error{Code: code, Message: err.Error()}
}
