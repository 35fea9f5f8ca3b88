// Command release builds static archives of the four programs, and their checksums.
// Run it at the top of the checkout:
//
//	go run ./tools/release [-version v1.2.3] [-out dist] [OS/ARCH…]
package main

import (
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	allTargets  = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}
	versionForm = regexp.MustCompile(`^\w[\w.+-]*$`)
)

func main() {
	log.SetFlags(0)
	version := flag.String("version", "", "the version to stamp in (default: from git describe)")
	out := flag.String("out", "dist", "the folder for the archives")
	flag.Parse()
	if err := release(*version, *out, flag.Args()); err != nil {
		log.Fatal("release: ", err)
	}
}

func release(version, out string, targets []string) error {
	if _, err := os.Stat("cmd/jetferry"); err != nil {
		return errors.New("run it at the top of the checkout")
	}
	if version == "" {
		described, err := exec.Command("git", "describe", "--tags", "--always", "--dirty").Output()
		if err != nil {
			return fmt.Errorf("git describe: %w; give the version with -version", err)
		}
		version = strings.TrimSpace(string(described))
	}
	if !versionForm.MatchString(version) {
		return fmt.Errorf("the version %q cannot be part of a file's name; give one such as -version v1.2.3", version)
	}
	for _, target := range targets {
		if !slices.Contains(allTargets, target) {
			return fmt.Errorf("unknown target %q; the targets are %s, and flags go before them", target, strings.Join(allTargets, ", "))
		}
	}
	if len(targets) == 0 {
		targets = allTargets
	}
	if err := os.MkdirAll(out, 0o777); err != nil {
		return err
	}
	var sums []byte
	for _, target := range targets {
		name, archive, err := build(version, target)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		if err := os.WriteFile(filepath.Join(out, name), archive, 0o666); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(out, name))
	}
	return os.WriteFile(filepath.Join(out, "SHA256SUMS"), sums, 0o666)
}

func build(version, target string) (name string, archive []byte, err error) {
	system, arch, _ := strings.Cut(target, "/")
	bin, err := os.MkdirTemp("", "jetferry-release-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(bin)
	cmd := exec.Command("go", "build", "-trimpath", "-o", bin,
		"-ldflags", "-s -w -X github.com/jetferry/jetferry/internal/cli.Version="+version, "./cmd/...")
	cmd.Env, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch), os.Stderr
	if err := cmd.Run(); err != nil {
		return "", nil, fmt.Errorf("go build: %w", err)
	}
	name = strings.Join([]string{"jetferry", version, system, arch}, "_")
	programs, err := gather(os.DirFS(bin), name, 0o755, "*")
	if err != nil {
		return "", nil, err
	}
	texts, err := gather(os.DirFS("."), name, 0o644, "README.md", "LICENSE*", "jetferry.schema.json", "docs/*.*")
	if err != nil {
		return "", nil, err
	}
	pack, extension := tarball, ".tar.gz"
	if system == "windows" {
		pack, extension = zipped, ".zip"
	}
	archive, err = pack(append(programs, texts...))
	return name + extension, archive, err
}
