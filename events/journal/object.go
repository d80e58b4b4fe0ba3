package journal

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// bucket names an object store. It has the standard layout, so `nats object`
// works on it, but is used as the stream that it is: the client library reads
// objects through push consumers, which the reader role may not create.
type bucket string

// abandonedAfter is the age at which parts with no object are given up on.
const abandonedAfter = time.Hour

func (b bucket) stream() string           { return "OBJ_" + string(b) }
func (b bucket) parts(id string) string   { return "$O." + string(b) + ".C." + id }
func (b bucket) entries(of string) string { return "$O." + string(b) + ".M." + of }

func (b bucket) entry(name string) string {
	return b.entries(base64.URLEncoding.EncodeToString([]byte(name)))
}

func (b bucket) config() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name:        b.stream(),
		Subjects:    []string{b.parts(">"), b.entries(">")},
		Discard:     jetstream.DiscardNew,
		AllowRollup: true,
	}
}

// object is an entry in a bucket.
type object struct {
	jetstream.ObjectInfo
	// seq is the entry's, which follows the parts.
	seq uint64
}

// aboutKey is the metadata key under which an object is described in JSON.
const aboutKey = "muster"

func (o *object) about(into any) error { return json.Unmarshal([]byte(o.Metadata[aboutKey]), into) }

func objectDigest(data []byte) string {
	sum := sha256.Sum256(data)
	return "SHA-256=" + base64.URLEncoding.EncodeToString(sum[:])
}

// putObject stores data under a name that starts with prefix and is never used
// again, so a deposed leader cannot replace what another has stored.
func (j *Journal) putObject(ctx context.Context, b bucket, prefix string, about any, data []byte) (object, error) {
	description, err := json.Marshal(about)
	if err != nil {
		return object{}, err
	}
	if err := j.roomFor(ctx, int64(len(data)), housekeeping); err != nil {
		return object{}, err
	}
	var o object
	o.Bucket, o.NUID, o.Size, o.Digest = string(b), rand.Text(), uint64(len(data)), objectDigest(data)
	o.Name, o.Metadata = prefix+"-"+o.NUID[:6], map[string]string{aboutKey: string(description)}
	for part := range slices.Chunk(data, j.partBytes()) {
		o.Chunks++
		m := &nats.Msg{Subject: b.parts(o.NUID), Data: part, Header: nats.Header{jetstream.MsgIDHeader: {fmt.Sprint(o.NUID, o.Chunks)}}}
		if err := j.store(ctx, m); err != nil {
			return o, err
		}
	}
	entry := &nats.Msg{Subject: b.entry(o.Name), Header: nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}}}
	if entry.Data, err = json.Marshal(o.ObjectInfo); err != nil {
		return o, err
	}
	err = j.persist(ctx, func(ctx context.Context) (err error) {
		o.seq, err = j.publish(ctx, entry)
		return err
	})
	return o, err
}

// objects lists a bucket's entries at sequences from to to, where 0 is no bound.
// It leaves out those that cannot be read, whose content is then found to be missing.
func (j *Journal) objects(ctx context.Context, b bucket, from, to uint64) (list []object, err error) {
	err = j.each(ctx, scan{stream: b.stream(), filter: b.entries(">"), from: from, to: to}, func(m message) error {
		o := object{seq: m.seq}
		if err := json.Unmarshal(m.data, &o.ObjectInfo); err != nil {
			j.log.Warn("skipping a damaged entry", "bucket", string(b), "seq", m.seq, "error", err)
		} else if !o.Deleted {
			list = append(list, o)
		}
		return nil
	})
	return list, err
}

// readObject returns errCorrupt if the data fails its checksum.
func (j *Journal) readObject(ctx context.Context, b bucket, o object) ([]byte, error) {
	data := make([]byte, 0, min(o.Size, 256<<20))
	s := scan{stream: b.stream(), filter: b.parts(o.NUID), to: o.seq - 1, bulk: o.Chunks > fewMessages}
	err := j.each(ctx, s, func(m message) error {
		data = append(data, m.data...)
		return nil
	})
	if err != nil {
		return nil, err
	}
	if objectDigest(data) != o.Digest {
		return nil, fmt.Errorf("%w: its checksum is wrong, and %d of its %d bytes were read", errCorrupt, len(data), o.Size)
	}
	return data, nil
}

func (j *Journal) deleteObject(ctx context.Context, b bucket, o object) error {
	if err := j.purge(ctx, b.stream(), jetstream.WithPurgeSubject(b.entry(o.Name))); err != nil {
		return err
	}
	return j.purge(ctx, b.stream(), jetstream.WithPurgeSubject(b.parts(o.NUID)))
}

// dropAbandoned deletes the parts that a crash left without an entry, other
// than those of the kept objects.
func (j *Journal) dropAbandoned(ctx context.Context, b bucket, kept []object) error {
	state, err := j.state(ctx, b.stream(), jetstream.WithSubjectFilter(b.parts(">")))
	if err != nil {
		return err
	}
	for subject := range state.Subjects {
		id := strings.TrimPrefix(subject, b.parts(""))
		if slices.ContainsFunc(kept, func(o object) bool { return o.NUID == id }) {
			continue
		}
		m, err := j.last(ctx, b.stream(), subject)
		if err == nil && m != nil && time.Since(m.time) > abandonedAfter {
			err = j.purge(ctx, b.stream(), jetstream.WithPurgeSubject(subject))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
