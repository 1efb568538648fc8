package github

import (
	"slices"
	"strings"
	"testing"
)

func TestOnlyTheSitesOwnUploadsAreFound(t *testing.T) {
	const text = `![a](https://github.com/user-attachments/assets/aa-11) <img width="5" src="https://github.com/user-attachments/assets/bb-22" />
		[log](https://github.com/user-attachments/files/7/b%C3%A4d.log), https://github.com/o/r/assets/1/cc-33.
		https://user-images.githubusercontent.com/1/dd.png https://github.com/user-attachments/assets/aa-11
		https://git.corp.example/storage/user/5/files/ee-55 https://media.git.corp.example/user/5/files/ff-66
		![no](https://elsewhere.example/x.png) https://github.com.example/user-attachments/assets/no http://github.com/user-attachments/assets/no
		https://github.com/o/r/blob/main/assets/1/no.png https://github.com/user-attachments/files/7/..%2F..%2Fno https://github.com/../../files/1/no`
	for api, want := range map[string][]string{
		"https://api.github.com":          {"aa-11", "bb-22", "bäd.log", "cc-33", "dd.png"},
		"https://git.corp.example/api/v3": {"ee-55", "ff-66"},
	} {
		site, err := siteOf(api)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, upload := range (&arrival{channel: &Channel{site: site}}).uploads(text, "") {
			got = append(got, upload.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q", api, got)
		}
	}
}

func TestAnAppGetsPicturesWhereverTheyAreUploaded(t *testing.T) {
	eitherWay(t, func(t *testing.T, s *scene) {
		s.start(s.AppConfig())
		body := func() string { return "![x](" + s.Upload("", []byte("pixels")) + ")" }
		s.Open(Topic{Author: "sam", Title: "Cut off", Body: body()})
		number := s.Open(Topic{Author: "sam", Title: "Add", Body: body(), Branch: "add", Head: first})
		s.Comment(Comment{Number: number, Author: "sam", Body: body()})
		s.Comment(Comment{Number: number, Author: "sam", Body: body(), Path: "add.go"})
		s.Review("sam", number, "commented", body())
		got := 0
		for _, event := range s.news() {
			for _, upload := range event.Uploads {
				data, err := s.channel.Download(t.Context(), upload)
				if got++; string(data) != "pixels" {
					t.Errorf("%s: %v", event.Summary, err)
				}
			}
		}
		if got != 5 {
			t.Errorf("%d uploads were found", got)
		}
	})
}

func TestAPrivateFileNeedsAClassicToken(t *testing.T) {
	s := newScene(t)
	s.Open(Topic{Author: "sam", Title: "Crash", Body: "[log](" + s.Upload("crash.log", []byte("panic")) + ")"})
	upload := s.one("issue_opened").Uploads[0]
	if data, err := s.channel.Download(t.Context(), upload); string(data) != "panic" {
		t.Error(err)
	}
	_, err := s.start(s.AppConfig()).channel.Download(t.Context(), upload)
	wantText(t, err, "404", "classic token")
	s.Requests()
	_, err = s.withoutToken().channel.Download(t.Context(), upload)
	if asked := s.Requests(); err == nil || len(asked) > 0 {
		t.Errorf("without a token: %v, after %s", err, strings.Join(asked, ", "))
	}
}
