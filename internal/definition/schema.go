package definition

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/jetferry/jetferry/connector"
	"github.com/jetferry/jetferry/internal/item"
)

// A Schema is a JSON Schema, written in place or named by its file.
type Schema struct {
	compiled *jsonschema.Schema
	// Digest covers the schema and every file that it refers to.
	Digest item.Hash
}

// schemaFiles loads local files only, and keeps them for the digest.
type schemaFiles struct{ docs []any }

func (f *schemaFiles) Load(location string) (any, error) {
	path, err := jsonschema.FileLoader{}.ToFile(location)
	if err != nil {
		return nil, errors.New("only local files can be referred to")
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	doc, err := item.Decode(bytes.TrimPrefix(data, []byte("\uFEFF")))
	f.docs = append(f.docs, doc)
	return doc, err
}

func (s *Schema) decodeNode(d *decoder, n *node, path string) (err error) {
	files := &schemaFiles{}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(files)
	compiler.AssertFormat()
	// Without a leading slash, a Windows drive would be read as a host.
	location := (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(connector.Resolve(d.dir, n.text)), "/")}).String()
	if n.kind != scalarNode {
		location += "/inline"
		files.docs = append(files.docs, n.value(asWritten))
		err = compiler.AddResource(location, files.docs[0])
	}
	if err == nil {
		s.compiled, err = compiler.Compile(location)
	}
	if err == nil {
		s.Digest, err = digestUnordered(files.docs)
	}
	if err != nil {
		return errorAt(n.line, "%s is not a usable JSON Schema: %s", path, strings.Join(strings.Fields(err.Error()), " "))
	}
	d.schemas = append(d.schemas, s.Digest.String())
	return nil
}

// digestUnordered does not depend on the order in which the compiler followed references.
func digestUnordered(docs []any) (item.Hash, error) {
	set := item.Object{}
	for _, doc := range docs {
		h, err := item.HashOf(doc)
		if err != nil {
			return h, err
		}
		set[h.String()] = true
	}
	return item.HashOf(set)
}

// Validate checks a value. A nil Schema accepts everything.
func (s *Schema) Validate(v any) error {
	if s == nil {
		return nil
	}
	// The validator does not know all of jq's number types.
	data, err := item.Encode(v)
	if err == nil {
		v, err = item.Decode(data)
	}
	if err != nil {
		return err
	}
	err = s.compiled.Validate(v)
	if err == nil {
		return nil
	}
	// The first line only names the schema's file.
	_, causes, _ := strings.Cut(err.Error(), "\n")
	return fmt.Errorf("fails its schema: %s", strings.TrimPrefix(strings.Join(strings.Fields(strings.ReplaceAll(causes, "\n- ", "; ")), " "), "- "))
}
