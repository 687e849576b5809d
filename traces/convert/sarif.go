package convert

import (
	"io"

	"github.com/rndv-project/rndv/internal/host/sarif"
	"github.com/rndv-project/rndv/ref/check"
)

// WriteSARIF writes findings as SARIF 2.1.0, for editors and code review. Paths under root are written relative to it.
func WriteSARIF(out io.Writer, findings []check.Finding, root string) error {
	return sarif.Writer{Root: root}.Write(out, &check.Report{Findings: findings})
}
