package api

import (
	"bytes"
	"context"
	"mime"
	"net/http"

	"earshot/internal/hub/attach"
	"earshot/internal/hub/store"
	"earshot/internal/record"
)

func (s *Server) addAttachments() {
	handle(s, op{route: "GET /attachments/{id}", summary: "Get what is known of an attachment", scopes: canRead}, s.attachment)
	content := op{route: "GET /attachments/{id}/content", summary: "Download an attachment", scopes: canRead}
	s.handleRaw(content, "application/octet-stream", s.attachmentContent)
}

func (s *Server) attachment(ctx context.Context, in *ByID) (record.Attachment, error) {
	return store.Visible(s.DB.Read(ctx), viewer(ctx), record.AttachmentPrefix, in.ID, attach.Get)
}

// attachmentContent never lets a browser take the bytes for a page, which could
// then act with the console's rights. Only a picture that decodes has its own type.
func (s *Server) attachmentContent(w http.ResponseWriter, req *http.Request) error {
	a, err := s.attachment(req.Context(), &ByID{req.PathValue("id")})
	if err != nil {
		return err
	}
	data, err := attach.Data(s.DB.Read(req.Context()), a)
	if err != nil {
		return err
	}
	if a.Kind == record.PictureFile {
		w.Header().Set("Content-Type", a.Type)
	}
	w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": a.BaseName()}))
	w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	const detail = "the Range or condition does not fit the file; leave it out to get it all"
	http.ServeContent(&plainProblem{ResponseWriter: w, detail: detail}, req, "", a.Created, bytes.NewReader(data))
	return nil
}
