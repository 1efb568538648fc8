package providers

import (
	"cmp"
	"context"
	"path"
	"strings"

	"earshot/internal/hub/model"
	"earshot/internal/lazy"
)

// textOnly goes by the model's name, so that it holds behind a gateway too.
var textOnly = lazy.Regexp(`^(deepseek-(chat|reasoner|coder|r1|v3)|gpt-(oss|3\.5)|o[13]-mini|kimi-k2([-:]|$)|qwen(2\.5|3)-coder|codellama)`)

// withVision says whether a model sees. Unless the configuration tells, one that is
// not known to be blind does, until its provider says otherwise.
func (c *Catalog) withVision(m *model.Model, p *provider, id string) *model.Model {
	if vision := cmp.Or(p.section.Models[id].Vision, p.section.Vision); vision != nil {
		m.Blind = !*vision
		return m
	}
	_, learnt := c.blind.Load(m.Name)
	m.Blind = learnt || textOnly().MatchString(strings.ToLower(path.Base(id)))
	return m.Through(func(ctx context.Context, req model.Request) (model.Answer, error) {
		answer, err := m.Complete(ctx, req)
		if model.FaultOf(err) == model.NoVision {
			c.blind.Store(m.Name, true)
		}
		return answer, err
	})
}
