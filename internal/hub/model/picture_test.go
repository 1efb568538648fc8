package model_test

import (
	"bytes"
	"encoding/json"
	"image"
	"image/png"
	"reflect"
	"slices"
	"strings"
	"testing"

	"earshot/internal/hub/model"
	"earshot/internal/hub/model/modeltest"
)

func picture(t *testing.T, width int) []model.Picture {
	var out bytes.Buffer
	if err := png.Encode(&out, image.NewGray(image.Rect(0, 0, width, 900))); err != nil {
		t.Fatal(err)
	}
	return []model.Picture{{Label: "a picture:", Type: "image/png", Width: width, Height: 900, Data: out.Bytes()}}
}

func widths(req model.Request) (all []int) {
	for p := range req.Pictures() {
		all = append(all, p.Width)
	}
	return all
}

func TestPicturesArriveInTurnsAndResultsAndStayCached(t *testing.T) {
	eachDialect(t, func(t *testing.T, d dialect) {
		call := modeltest.Call("status", nil)
		server := replying(modeltest.Calls(call, call), modeltest.Reply{Text: "Seen."})
		client, req := d.serve(t, server), ask("")
		req.Messages[0].Pictures = picture(t, 901)
		step(t, client, &req, "taken", "and this one")
		last := &req.Messages[2]
		last.Results[0].Pictures, last.Results[1].Pictures, last.Pictures = picture(t, 902), picture(t, 903), picture(t, 904)
		last.Results[1].IsError = true
		second := step(t, client, &req, "", "thanks")
		third := step(t, client, &req, "", "")

		got := server.Requests()[2]
		if seen := widths(model.Request{Messages: got.Messages}); !slices.Equal(seen, []int{901, 902, 903, 904}) {
			t.Errorf("the model saw %v, and refused %q", seen, server.Refusals())
		}
		if inResult := len(got.Messages[2].Results[0].Pictures) == 1; inResult == (d.format == modeltest.Chat) {
			t.Errorf("the first result has the pictures %v", got.Messages[2].Results[0].Pictures)
		}
		if !reflect.DeepEqual(got.Messages[:3], server.Requests()[1].Messages) || third.Usage.CacheRead != second.Usage.Prompt {
			t.Errorf("%d of %d tokens were cached", third.Usage.CacheRead, second.Usage.Prompt)
		}
	})
}

func TestMistralGetsNoUsersMessageStraightAfterATools(t *testing.T) {
	for name, want := range map[string]string{
		"mistralai/Devstral-Small": "system user assistant tool assistant user", "small": "system user assistant tool user",
	} {
		server := replying(modeltest.Calls(modeltest.Call("status", nil)), modeltest.Reply{Text: "Seen."})
		client, req := dialect{modeltest.Chat, name}.serve(t, server), ask("look")
		step(t, client, &req, "taken", "")
		req.Messages[2].Results[0].Pictures = picture(t, 10)
		step(t, client, &req, "", "")

		var sent struct{ Messages []struct{ Role string } }
		var roles []string
		err := json.Unmarshal(server.Requests()[1].Body, &sent)
		for _, message := range sent.Messages {
			roles = append(roles, message.Role)
		}
		if err != nil || strings.Join(roles, " ") != want {
			t.Errorf("%s got %q: %v", name, roles, err)
		}
	}
}

func TestTheServerRefusesABadPicture(t *testing.T) {
	eachFormat(t, func(t *testing.T, d dialect) {
		for words, spoil := range map[string]func(*model.Picture){
			"Could not process image": func(p *model.Picture) { p.Data = p.Data[:len(p.Data)/2] },
			"does not match":          func(p *model.Picture) { p.Type = "image/jpeg" },
			"max allowed size":        func(p *model.Picture) { *p = picture(t, 8001)[0] },
		} {
			req := ask("look")
			req.Messages[0].Pictures = picture(t, 10)
			spoil(&req.Messages[0].Pictures[0])
			fails(t, d.serve(t, replying()), req, model.Rejected, words)
		}
	})
}

func TestARefusalOfPicturesIsRecognised(t *testing.T) {
	for _, c := range []struct {
		status        int
		words         string
		with, without model.Fault
	}{
		{404, "No endpoints found that support image input", model.NoVision, model.Setup},
		{500, "image input is not supported - hint: you may need to provide the mmproj", model.NoVision, model.Outage},
		{400, "messages[1]: unknown variant `image_url`, expected `text`", model.NoVision, model.Rejected},
		{400, "Invalid content type. image_url is only supported by certain models.", model.NoVision, model.Rejected},
		{400, "small is not a multimodal model", model.NoVision, model.Rejected},
		{400, "At most 1 image(s) may be provided in one request.", model.StaleHistory, model.Rejected},
		{500, "Failed to load image or audio file", model.Rejected, model.Outage},
		{502, `<html><link rel="icon" type="image/x-icon">Bad gateway`, model.Outage, model.Outage},
		{500, `<!DOCTYPE html><html><style>body { background-image: none }`, model.Outage, model.Outage},
		{503, "The image service is overloaded", model.Outage, model.Outage},
		{429, "Rate limit reached for images per minute", model.Outage, model.Outage},
		{404, "the model llava-vision does not exist", model.Setup, model.Setup},
	} {
		d := dialect{modeltest.Chat, "small"}
		catalog, req := d.catalog(t, listen(t, replying(modeltest.Reply{Status: c.status, Error: c.words})), ""), ask("look")
		fails(t, d.open(t, catalog), req, c.without)
		req.Messages[0].Pictures = picture(t, 10)
		fails(t, d.open(t, catalog), req, c.with)
		if blind := d.open(t, catalog).Blind; blind != (c.with == model.NoVision) {
			t.Errorf("after %q, Blind is %v", c.words, blind)
		}
	}
}

func TestWhichModelsSee(t *testing.T) {
	for setup, blind := range map[string]bool{
		"unheard-of|": false, "kimi-k2.6|": false, "openai/gpt-oss-120b|": true, "gpt-oss|vision = true": false, "small|vision = false": true,
		"small|vision = false\n[providers.test.models.small]\nvision = true": false,
	} {
		name, settings, _ := strings.Cut(setup, "|")
		d := dialect{modeltest.Chat, name}
		if got := d.open(t, d.catalog(t, "http://127.0.0.1", settings)).Blind; got != blind {
			t.Errorf("%q: Blind is %v", setup, got)
		}
	}
}
