package proptest_test

import (
	"testing"

	"github.com/rndv-project/rndv/proptest"
)

// FuzzSavedCase runs whatever is accepted as a case on the reference, which must pass it.
func FuzzSavedCase(f *testing.F) {
	for _, episode := range []string{
		`{"kind":"exchange","comm":"inter","arrival":"expected","completion":"waitany","messages":[{"bytes":9,"mode":"rsend","slack":-1,"tag":1},{"bytes":80,"from":1,"order":2,"any_tag":true}]}`,
		`{"kind":"race","to":1,"late":true,"messages":[{"bytes":8,"send_type":"vector(2, 1, -3, int)"},{"bytes":4,"from":1,"receive":"improbe"}]}`,
		`{"kind":"collective","call":"scan","op":"user","in_place":true,"messages":[{"bytes":64}]},{"kind":"cancel","call":"send","messages":[{"bytes":1}]}`,
	} {
		f.Add([]byte(`{"ranks":3,"seed":"1","episodes":[` + episode + `]}`))
	}
	f.Fuzz(func(t *testing.T, saved []byte) {
		report, err := proptest.Run(t.Context(), proptest.Mutant("none"), proptest.Options{Case: append([]byte{}, saved...)})
		if err == nil && len(report.Failures) > 0 {
			t.Errorf("%s: %s", report.Failures[0].ID, report.Failures[0].Message)
		}
	})
}
