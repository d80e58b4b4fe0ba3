package ec2

import (
	"errors"
	"net"
	"net/http"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/muster/muster/cloud"
	"github.com/muster/muster/events"
)

// classify gives err its class, and keeps EC2's own code and message.
func classify(err error) *cloud.Refusal {
	refusal := &cloud.Refusal{Class: events.CauseError, Message: err.Error()}
	answer, ok := errors.AsType[smithy.APIError](err)
	if !ok {
		return refusal
	}
	refusal.Message = answer.ErrorCode() + ": " + answer.ErrorMessage()
	switch answer.ErrorCode() {
	case "InstanceLimitExceeded", "InsufficientAddressCapacity":
		refusal.Class = events.CauseQuota
	case "VcpuLimitExceeded", "MaxSpotInstanceCountExceeded":
		refusal.Class, refusal.Group = events.CauseQuota, true
	case "InsufficientInstanceCapacity", "UnfulfillableCapacity", "InsufficientVolumeCapacity",
		"SpotMaxPriceTooLow", "Unsupported", "InsufficientFreeAddressesInSubnet":
		refusal.Class = events.CauseCapacity
	default:
		if retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool() {
			refusal.Class = events.CauseThrottled
		}
	}
	return refusal
}

// code returns EC2's code for err, or "" if EC2 gave none.
func code(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode()
	}
	return ""
}

// inDoubt reports whether the call that failed with err may have taken effect.
func inDoubt(err error) bool {
	if failure, ok := errors.AsType[*net.OpError](err); ok && failure.Op == "dial" {
		return false
	}
	if code(err) == "" {
		return true
	}
	response, ok := errors.AsType[*smithyhttp.ResponseError](err)
	return ok && response.HTTPStatusCode() >= http.StatusInternalServerError && classify(err).Class == events.CauseError
}

// lookupError says whose fault it is that a lookup for a configuration failed.
func lookupError(doing string, err error) error {
	refusal := classify(err)
	fault := events.CodeDenied
	switch {
	case retry.IsErrorRetryables(retry.DefaultRetryables).IsErrorRetryable(err).Bool() && sent(err):
		fault = events.CodeUnavailable
	case strings.HasPrefix(code(err), "Invalid") && code(err) != "InvalidClientTokenId":
		fault = events.CodeInvalid
	}
	return events.Errorf(fault, "%s: %s", doing, refusal.Message)
}

// sent reports whether the call got as far as a request to EC2. One for which no
// credentials were found did not, although looking for them may have used HTTP.
func sent(err error) bool {
	call, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return false
	}
	_, nested := errors.AsType[*smithy.OperationError](call.Err)
	return !nested
}
