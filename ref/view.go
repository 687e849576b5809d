package ref

import (
	"github.com/rndv-project/rndv/ref/internal/view"
	"github.com/rndv-project/rndv/ref/sim"
	"github.com/rndv-project/rndv/traces"
)

// viewRequest is a question of the visualizer. The page and its core are always
// of one build, so unlike the other operations this one may change between releases.
type viewRequest struct {
	view.Question
	Model Model `json:"model"`
}

func (s *Session) view(t *traces.Trace, request viewRequest) (any, error) {
	if s.viewer == nil {
		s.viewer = view.New(t, func(options sim.Options) (any, *traces.Trace, error) { return runAndCheck(t, options) })
	}
	return s.viewer.Answer(request.Question, request.Model.options(), s.Host.Output(ProgressStream))
}
