package bunstore

import (
	"context"
	"hash/fnv"

	"github.com/appproxy-discovery/rollcall/domain"
)

func hostHash(hostname string) int64 {
	hash := fnv.New64a()
	hash.Write([]byte(domain.CanonicalHost(hostname)))
	return int64(hash.Sum64())
}

// rehashHosts mends the rows of release 1, which hashed a hostname as it was spelled.
// SQL cannot compute the hash, and that release may write after a migration has run,
// so this is done at each start. It writes nothing if every hash is right.
func (s *Store) rehashHosts(ctx context.Context) error {
	var rows []stateRow
	if err := s.write.NewSelect().Model(&rows).Column("authority", "hostname", "host_hash").Where("host_hash IS NOT NULL").Scan(ctx); err != nil {
		return err
	}
	var writes statements
	for _, row := range rows {
		if hash := hostHash(row.Hostname); hash != row.HostHash {
			writes = append(writes, s.write.NewUpdate().Model((*stateRow)(nil)).Set("host_hash = ?", hash).
				Where("authority = ? AND host_hash = ?", row.Authority, row.HostHash))
		}
	}
	if len(writes) == 0 {
		return nil
	}
	tx, err := s.engine.begin(ctx, s.write, nil)
	if err != nil {
		return err
	}
	defer tx.end(ctx)
	return tx.commit(ctx, writes)
}
