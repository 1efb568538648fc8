package forge

import (
	"net/url"
	"strings"
)

// UploadName is a pattern for the last part of an upload's address in Markdown
// or HTML. It leaves out the punctuation that may follow a bare address.
const UploadName = `[\pL\pN\pM_%+~.-]*[\pL\pN\pM_+~-]`

// FileName decodes what [UploadName] has matched. It gives "" for a name that
// would lead to another path.
func FileName(matched string) string {
	name, err := url.PathUnescape(matched)
	if err != nil || strings.ContainsAny(name, `/\`) || strings.Trim(name, ".") == "" {
		return ""
	}
	return name
}
