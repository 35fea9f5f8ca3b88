package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/emersion/go-vcard"

	"github.com/jetferry/jetferry/connector"
)

// An addressBook is a file of vCards. It is both the source and its settings.
type addressBook struct {
	Path connector.Path `yaml:"path" required:"the .vcf file to read" doc:"The .vcf file to read."`
}

type contact struct {
	UID    string   `json:"uid"`
	Name   string   `json:"name"`
	Emails []string `json:"emails"`
}

func newAddressBook(book addressBook, _ connector.SourceEnv) (connector.Source, error) {
	return book, nil
}

func (b addressBook) Read(_ context.Context, _ connector.Query, emit func(connector.Row) error) error {
	file, err := os.Open(string(b.Path))
	if err != nil {
		return err
	}
	defer file.Close()
	decoder := vcard.NewDecoder(file)
	for {
		card, err := decoder.Decode()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("read %s: %w", b.Path, err)
		}
		row := contact{UID: card.Value(vcard.FieldUID), Name: card.Value(vcard.FieldFormattedName), Emails: card.Values(vcard.FieldEmail)}
		if err := emit(connector.Row{Value: row}); err != nil {
			return err
		}
	}
}
