package jetferry

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// eachSourceFile parses every Go file but the tests.
func eachSourceFile(t *testing.T, visit func(path string, files *token.FileSet, file *ast.File)) {
	files := token.NewFileSet()
	require.NoError(t, filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err == nil {
			visit(filepath.ToSlash(path), files, file)
		}
		return err
	}))
}

func TestTheHeaderOfAnIfOrASwitchOnlyDeclares(t *testing.T) {
	eachSourceFile(t, func(_ string, files *token.FileSet, file *ast.File) {
		for node := range ast.Preorder(file) {
			var header ast.Stmt
			switch statement := node.(type) {
			case *ast.IfStmt:
				header = statement.Init
			case *ast.SwitchStmt:
				header = statement.Init
			}
			if assignment, ok := header.(*ast.AssignStmt); header != nil && (!ok || assignment.Tok != token.DEFINE) {
				t.Errorf("%s: put this statement on a line of its own", files.Position(header.Pos()))
			}
		}
	})
}

func TestTheManualNamesFunctionsThatExist(t *testing.T) {
	declared := map[string]bool{}
	eachSourceFile(t, func(path string, _ *token.FileSet, file *ast.File) {
		folder := strings.TrimPrefix(path[:strings.LastIndex(path, "/")+1], "internal/")
		for _, declaration := range file.Decls {
			if function, ok := declaration.(*ast.FuncDecl); ok {
				declared[folder+function.Name.Name] = true
			}
		}
	})
	page, err := os.ReadFile("docs/architecture.md")
	require.NoError(t, err)
	steps := regexp.MustCompile("`([\\w/]+)`: `(?:\\w+\\.)?(\\w+)`").FindAllStringSubmatch(string(page), -1)
	require.GreaterOrEqual(t, len(steps), 10)
	for _, step := range steps {
		assert.True(t, declared[step[1]+"/"+step[2]], "docs/architecture.md names %s", step[0])
	}
}
