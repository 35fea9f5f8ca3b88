package filedest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/jetferry/jetferry/internal/content"

	"github.com/gofrs/flock"

	"github.com/jetferry/jetferry/connector"
)

// A localBatch writes each file in the staging folder, flushes it and renames it into place.
// Folders are flushed once for the whole batch.
//
// Every batch of every process holds a shared lock on the staging folder, and the last to leave removes
// it with all that is in it. A killed process holds no lock, so its files are removed then too.
type localBatch struct {
	*localStore
	mu    sync.Mutex
	dirty map[string]bool
	// root and lock are set once the batch has entered the staging folder.
	root *os.Root
	lock *flock.Flock
}

func (s *localStore) begin() batch { return &localBatch{localStore: s, dirty: map[string]bool{}} }

// create opens a new file in the staging folder. That folder is made on first use, since deletes do not need it.
func (b *localBatch) create(ctx context.Context, name string, like content.File) (_ *localStaged, err error) {
	b.mu.Lock()
	if b.root == nil {
		err = b.enterStaging(ctx)
	}
	b.mu.Unlock()
	if err != nil {
		return nil, err
	}
	s := &localStaged{batch: b, name: name, temporary: b.temporaryName()}
	s.file, err = b.root.OpenFile(s.temporary, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, b.WithPath("write", name, err)
	}
	if like.Info != nil {
		copyOwner(s.file, like.Info)
		if err := s.file.Chmod(like.Info.Mode().Perm()); err != nil && !errors.Is(err, errors.ErrUnsupported) {
			s.discard()
			return nil, b.WithPath("write", name, err)
		}
	}
	return s, nil
}

func (b *localBatch) temporaryName() string { return b.stagingFolder() + "/" + rand.Text() }

func (b *localBatch) put(ctx context.Context, name string, data []byte, like content.File) error {
	s, err := b.create(ctx, name, like)
	if err != nil {
		return err
	}
	defer s.discard()
	if _, err := s.file.Write(data); err != nil {
		return b.WithPath("write", name, err)
	}
	if err := s.flush(); err != nil {
		return err
	}
	return s.publish(ctx)
}

func (b *localBatch) stage(ctx context.Context, name string, body io.Reader, like content.File) (staged, content.Sum, error) {
	s, err := b.create(ctx, name, like)
	if err != nil {
		return nil, content.Sum{}, err
	}
	copied, err := content.CopyAndSum(ctx, s.file, body)
	if err != nil {
		s.discard()
		return nil, content.Sum{}, b.WithPath("write", name, err)
	}
	if like.Name != "" {
		// Only a file's owner may set its time, so a failure is ignored.
		_ = b.root.Chtimes(s.temporary, time.Time{}, like.Info.ModTime())
	}
	return s, copied, nil
}

func (b *localBatch) remove(ctx context.Context, name string) error {
	b.markDirty(name)
	err := b.InRoot("delete", name, func(root *os.Root) error {
		if _, err := b.Inspect(root, name); err != nil {
			return err
		}
		if err := connector.Permit(ctx); err != nil {
			return err
		}
		return root.Remove(name)
	})
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// markDirty has sync flush every folder above a file, since any of them may be new.
func (b *localBatch) markDirty(name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, folder := range append(content.FoldersOf(name), ".") {
		b.dirty[folder] = true
	}
}

func (b *localBatch) sync() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for folder := range b.dirty {
		err := b.InRoot("flush", folder, func(root *os.Root) error {
			// If it is not a folder, its item has failed already. Opening it could block, as for a FIFO.
			if info, err := root.Lstat(folder); err != nil || !info.IsDir() {
				return nil
			}
			return syncFolder(root, folder)
		})
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s; check the disk and run again", err.Error())
		}
	}
	clear(b.dirty)
	return nil
}

type localStaged struct {
	batch           *localBatch
	name, temporary string
	file            *os.File
	published       bool
}

func (s *localStaged) flush() error {
	if err := s.file.Sync(); err != nil {
		return s.batch.WithPath("write", s.name, err)
	}
	return s.batch.WithPath("write", s.name, s.file.Close())
}

// finish also checks that the rename can succeed. A failure here fails one item, but later the whole commit.
func (s *localStaged) finish(context.Context) error {
	if err := s.batch.checkReplaceable(s.name); err != nil {
		return s.batch.WithPath("write", s.name, err)
	}
	return s.flush()
}

func (s *localStaged) publish(ctx context.Context) error {
	b, root := s.batch, s.batch.root
	_, err := b.Inspect(root, s.name)
	if errors.Is(err, fs.ErrNotExist) {
		err = b.makeFolders(ctx, s.name)
	}
	if err == nil {
		err = connector.Permit(ctx)
	}
	if err == nil {
		b.markDirty(s.name)
		err = root.Rename(s.temporary, s.name)
	}
	s.published = err == nil
	err = b.WithPath("write", s.name, err)
	if errors.Is(err, fs.ErrNotExist) {
		// Another migration has just removed the folder because it was empty.
		return &connector.Transient{Err: err}
	}
	return err
}

func (s *localStaged) discard() {
	if !s.published {
		_ = s.file.Close()
		_ = s.batch.root.Remove(s.temporary)
	}
}
