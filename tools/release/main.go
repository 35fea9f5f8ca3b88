// Command release builds static archives of the four programs, and their checksums.
// Run it at the top of the checkout:
//
//	go run ./tools/release [-version v1.2.3] [-out dist] [OS/ARCH…]
//	go run ./tools/release -check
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

const programs = "./cmd/..."

var (
	// CI compiles each of these, at about 200 CPU-seconds for each but its own.
	allTargets  = []string{"linux/amd64", "linux/arm64"}
	versionForm = regexp.MustCompile(`^\w[\w.+-]*$`)
)

func main() {
	log.SetFlags(0)
	version := flag.String("version", "", "the version to stamp in (default: from git describe)")
	out := flag.String("out", "dist", "the folder for the archives")
	onlyCheck := flag.Bool("check", false, "write no archives; check that the other platforms build")
	flag.Parse()
	var err error
	if *onlyCheck {
		err = check()
	} else {
		err = release(*version, *out, flag.Args())
	}
	if err != nil {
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
	bin, err := os.MkdirTemp("", "jetferry-release-")
	if err != nil {
		return "", nil, err
	}
	defer os.RemoveAll(bin)
	if err := compile(target, bin, "-trimpath", "-ldflags=-s -w -X github.com/jetferry/jetferry/internal/cli.Version="+version); err != nil {
		return "", nil, err
	}
	name = "jetferry_" + version + "_" + strings.ReplaceAll(target, "/", "_")
	binaries, err := gather(os.DirFS(bin), name, 0o755, "*")
	if err != nil {
		return "", nil, err
	}
	texts, err := gather(os.DirFS("."), name, 0o644, "README.md", "LICENSE*", "jetferry.schema.json", "docs/*.*")
	if err != nil {
		return "", nil, err
	}
	archive, err = tarball(append(binaries, texts...))
	return name + ".tar.gz", archive, err
}

func compile(target, bin string, flags ...string) error {
	cmd := exec.Command("go", slices.Concat([]string{"build", "-o", bin}, flags, []string{programs})...)
	// Fewer collections save the compiler a tenth of its time.
	cmd.Env, cmd.Stderr = append(environment(target), "GOGC=400"), os.Stderr
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("go build: %w", err)
	}
	return nil
}

func environment(target string) []string {
	system, arch, _ := strings.Cut(target, "/")
	return append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch)
}
