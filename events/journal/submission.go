package journal

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// A submission is one zstd frame, cut into parts on the subjects
// muster.submissions.<name>.<part>. Part 0 is stored last, and its partsHeader
// counts the parts.
const partsHeader = "Muster-Parts"

var submissionName = regexp.MustCompile(`^[A-Za-z0-9_=-]{1,200}$`)

func submissionSubject(name string) (string, error) {
	if !submissionName.MatchString(name) {
		return "", fmt.Errorf("%.80q cannot name a stored submission: use up to 200 letters, digits, -, _ and =", name)
	}
	return submissionPrefix + name + ".", nil
}

// PutSubmission stores data durably under a name of up to 200 letters, digits,
// "-", "_" and "=". A name may be put again with the same data. It returns
// [ErrNoSpace] as [Journal.Room] does.
func (j *Journal) PutSubmission(ctx context.Context, name string, data []byte) error {
	packed := compress(data)
	if err := j.Room(ctx, int64(len(packed))); err != nil {
		return err
	}
	return j.putPacked(ctx, name, packed)
}

func (j *Journal) putPacked(ctx context.Context, name string, packed []byte) error {
	subject, err := submissionSubject(name)
	if err != nil {
		return err
	}
	parts := slices.Collect(slices.Chunk(packed, j.partBytes()))
	for i, part := range slices.Backward(parts) {
		m := &nats.Msg{Subject: subject + strconv.Itoa(i), Data: part}
		if i == 0 {
			m.Header = nats.Header{partsHeader: {strconv.Itoa(len(parts))}}
		}
		if err := j.store(ctx, m); err != nil {
			return fmt.Errorf("storing submission %s: %w", name, err)
		}
	}
	return nil
}

// Submission returns what was put under name, or [ErrNoSubmission].
func (j *Journal) Submission(ctx context.Context, name string) ([]byte, error) {
	data, err := j.packedSubmission(ctx, name)
	if err == nil {
		data, err = decompress(data)
	}
	if err != nil {
		return nil, fmt.Errorf("reading submission %s: %w", name, err)
	}
	return data, nil
}

func (j *Journal) packedSubmission(ctx context.Context, name string) ([]byte, error) {
	subject, err := submissionSubject(name)
	if err != nil {
		return nil, err
	}
	if j, err = j.stores(ctx); err != nil {
		return nil, err
	}
	head, err := j.last(ctx, submissionStream, subject+"0")
	if err != nil {
		return nil, err
	} else if head == nil {
		return nil, ErrNoSubmission
	}
	count, _ := strconv.Atoi(head.header.Get(partsHeader))
	if count == 1 {
		return head.data, nil
	}
	parts := map[string][]byte{}
	err = j.each(ctx, scan{stream: submissionStream, filter: subject + "*", bulk: count > fewMessages}, func(m message) error {
		parts[m.subject] = m.data
		return nil
	})
	if err != nil {
		return nil, err
	}
	if len(parts) == 0 {
		return nil, ErrNoSubmission
	}
	var ordered [][]byte
	for i := range max(count, 1) {
		part, ok := parts[subject+strconv.Itoa(i)]
		if !ok || count < 1 {
			return nil, fmt.Errorf("%w: part %d of %d is missing", errCorrupt, i+1, count)
		}
		ordered = append(ordered, part)
	}
	return slices.Concat(ordered...), nil
}

// DeleteSubmission drops what is stored under name, if anything.
func (j *Journal) DeleteSubmission(ctx context.Context, name string) error {
	subject, err := submissionSubject(name)
	if err != nil {
		return err
	}
	if err := j.purge(ctx, submissionStream, jetstream.WithPurgeSubject(subject+"*")); err != nil {
		return fmt.Errorf("deleting submission %s: %w", name, err)
	}
	return nil
}

// Stored describes a stored submission.
type Stored struct {
	Name string
	// Time is when its newest part was stored, by the server's clock.
	Time time.Time
}

// Submissions lists what is stored, oldest first, also what was left half put.
func (j *Journal) Submissions(ctx context.Context) ([]Stored, error) {
	j, err := j.stores(ctx)
	if err != nil {
		return nil, err
	}
	var list []Stored
	places := map[string]int{}
	err = j.each(ctx, scan{stream: submissionStream, filter: ">", headersOnly: true}, func(m message) error {
		name, _, _ := strings.Cut(strings.TrimPrefix(m.subject, submissionPrefix), ".")
		if i, seen := places[name]; seen {
			list[i].Time = m.time
		} else {
			places[name], list = len(list), append(list, Stored{name, m.time})
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("listing submissions: %w", err)
	}
	return list, nil
}
