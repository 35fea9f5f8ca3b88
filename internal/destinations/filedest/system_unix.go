//go:build linux || darwin

package filedest

import (
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// createdAttr is the extended attribute that marks a folder as ours. On a file system without such attributes, no folder is removed.
const createdAttr = "user.jetferry"

func markCreated(dir string) { _ = unix.Lsetxattr(dir, createdAttr, []byte("1"), 0) }

func createdByUs(dir string) bool {
	_, err := unix.Lgetxattr(dir, createdAttr, nil)
	return err == nil
}

// copyOwner keeps the owner and the group, each as far as this user may.
func copyOwner(to *os.File, from fs.FileInfo) {
	if stat, ok := from.Sys().(*syscall.Stat_t); ok && to.Chown(int(stat.Uid), int(stat.Gid)) != nil {
		_ = to.Chown(-1, int(stat.Gid))
	}
}

func checkWritable(dir string) error {
	if err := unix.Access(dir, unix.W_OK|unix.X_OK); err != nil {
		return &fs.PathError{Op: "access", Path: dir, Err: err}
	}
	return nil
}
