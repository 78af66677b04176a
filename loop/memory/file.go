package memory

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/vernier-loops/vernier/internal/boltfile"
)

// The file has two buckets. "meta" holds "version". "rules" maps an id to a CRC-32
// and the rule as JSON, and its sequence is the number of rules, so that a loss shows.
const (
	version     = 1
	metaBucket  = "meta"
	versionKey  = "version"
	rulesBucket = "rules"
)

func (s *Store) file() boltfile.File { return boltfile.File{Path: s.path, Wait: 30 * time.Second} }

func (s *Store) view() (rules []Rule, err error) {
	err = s.file().View(func(tx *bolt.Tx) (err error) {
		rules, err = readRules(tx)
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return []Rule{}, nil
	}
	if err != nil {
		return nil, s.explain(err)
	}
	return rules, nil
}

var errUnchanged = errors.New("nothing to write")

// update verifies the whole store, and then makes the changes that plan asks for.
func (s *Store) update(plan func(rules []Rule) (add, remove []Rule, err error)) error {
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return s.explain(err)
	}
	var refused error
	err := s.file().Update(func(tx *bolt.Tx) error {
		rules, err := readRules(tx)
		if err != nil {
			return err
		}
		var add, remove []Rule
		add, remove, refused = plan(rules)
		if refused != nil || len(add)+len(remove) == 0 {
			return errUnchanged
		}
		return writeRules(tx, add, remove, len(rules)+len(add)-len(remove))
	})
	if err == nil || errors.Is(err, errUnchanged) {
		return refused
	}
	return s.explain(err)
}

func (s *Store) explain(err error) error {
	if errors.Is(err, boltfile.ErrDamaged) {
		return fmt.Errorf("cannot use the memory store %s: %w; it was left as it is: "+
			"restore it from a copy, or move it away to start an empty one", s.path, err)
	}
	return fmt.Errorf("cannot use the memory store %s: %w", s.path, err)
}

func readRules(tx *bolt.Tx) ([]Rule, error) {
	rules := []Rule{}
	// A file has had one transaction when it is new.
	if name, _ := tx.Cursor().First(); name == nil && (tx.ID() == 1 || tx.Writable() && tx.ID() == 2) {
		return rules, nil
	}
	var found int
	if meta := tx.Bucket([]byte(metaBucket)); meta != nil {
		found, _ = strconv.Atoi(string(meta.Get([]byte(versionKey))))
	}
	if found > version {
		return nil, fmt.Errorf("it has version %d, and this vernier reads up to version %d; upgrade vernier",
			found, version)
	}
	bucket := tx.Bucket([]byte(rulesBucket))
	if found != version || bucket == nil {
		return nil, boltfile.Damagef("it has no version or no rules")
	}
	err := bucket.ForEach(func(id, value []byte) error {
		var r Rule
		intact := len(value) >= 4 && binary.LittleEndian.Uint32(value) == crc32.ChecksumIEEE(value[4:])
		if !intact || json.Unmarshal(value[4:], &r) != nil || r.ID != string(id) {
			return boltfile.Damagef("a rule does not match its checksum")
		}
		if len(rules) > 0 && rules[len(rules)-1].ID >= r.ID {
			return boltfile.Damagef("a rule stands in the place of another")
		}
		rules = append(rules, r)
		return nil
	})
	if err == nil && uint64(len(rules)) != bucket.Sequence() {
		err = boltfile.Damagef("it holds %d of its %d rules", len(rules), bucket.Sequence())
	}
	return rules, err
}

func writeRules(tx *bolt.Tx, add, remove []Rule, count int) error {
	meta, err := tx.CreateBucketIfNotExists([]byte(metaBucket))
	if err != nil {
		return err
	}
	bucket, err := tx.CreateBucketIfNotExists([]byte(rulesBucket))
	if err != nil {
		return err
	}
	for _, r := range add {
		text, err := json.Marshal(r)
		if err != nil {
			return err
		}
		sum := binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(text))
		if err := bucket.Put([]byte(r.ID), append(sum, text...)); err != nil {
			return err
		}
	}
	for _, r := range remove {
		if err := bucket.Delete([]byte(r.ID)); err != nil {
			return err
		}
	}
	if err := bucket.SetSequence(uint64(count)); err != nil {
		return err
	}
	return meta.Put([]byte(versionKey), []byte(strconv.Itoa(version)))
}
