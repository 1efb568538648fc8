package console

import (
	"earshot/internal/hub/agent/window"
	"earshot/internal/hub/attach"
	"earshot/internal/record"
)

func attachmentPage(v *visit, id string) (_ view, err error) {
	var page struct {
		record.Attachment
		Facts string
		Graph graph
	}
	if page.Attachment, err = attach.Get(v.r, id); err != nil {
		return view{}, err
	}
	page.Facts = window.FileFacts(page.Attachment)
	page.Graph, err = graphOf(v, id)
	return view{Template: "attachment", Title: page.Name, Section: "threads", Still: true, Page: page}, err
}
