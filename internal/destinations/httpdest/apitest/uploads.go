package apitest

import (
	"encoding/json"
	"io"
	"mime"
	"net/http"

	"github.com/jetferry/jetferry/internal/item"
)

// A File is what an upload has carried.
type File struct{ Name, Type, Text string }

// serveUploads makes a record under /records of each upload to /uploads, and replaces its file at /uploads/{id}.
// It takes a multipart form with the part `file`, or the bytes alone. As PHP's server does, it refuses a chunked body.
func (a *API) serveUploads() {
	a.files = map[string]File{}
	upload := func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength < 0 {
			respond(w, http.StatusLengthRequired, nil)
			return
		}
		fields, file := readUpload(r)
		var id any = r.PathValue("id")
		if id == "" {
			id = json.Number(a.nextID())
		}
		record := a.store(id, fields)
		if file != nil {
			a.files[idOf(record)] = *file
		}
		respond(w, http.StatusCreated, record)
	}
	a.mux.HandleFunc("POST /uploads", upload)
	a.mux.HandleFunc("/uploads/{id}", upload)
}

func readUpload(r *http.Request) (fields item.Object, file *File) {
	fileOf := func(header http.Header, body io.Reader) *File {
		_, disposition, _ := mime.ParseMediaType(header.Get("Content-Disposition"))
		text, _ := io.ReadAll(body)
		return &File{disposition["filename"], header.Get("Content-Type"), string(text)}
	}
	parts, err := r.MultipartReader()
	if err != nil {
		return nil, fileOf(r.Header, r.Body)
	}
	fields = item.Object{}
	for {
		part, err := parts.NextPart()
		if err != nil {
			return fields, file
		}
		if found := fileOf(http.Header(part.Header), part); part.FormName() == "file" {
			file = found
		} else {
			fields[part.FormName()] = found.Text
		}
	}
}

// File gives the latest upload to the record with this key.
func (a *API) File(id string) File {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.files[id]
}
