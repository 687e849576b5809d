package web_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"
)

var pictures = flag.String("pictures", "", "write a picture of each view, in each theme, to this folder")

func TestPictures(t *testing.T) {
	if *pictures == "" {
		t.Skip("it makes the manual's pictures, and runs only with -pictures")
	}
	inBrowsers(t, func(t *testing.T, b *browser) {
		url := serve(t, contentOf(t, "", nil))
		for name, address := range map[string]string{
			"gallery":  "#gallery",
			"message":  "#example=rput-rget-r3",
			"steps":    "#example=portals-overflow&tab=Steps&call=1:1",
			"deadlock": "#example=deadlock&tab=Findings",
			"source":   "#example=head-to-head&tab=Findings",
			"datatype": "#example=strided-halo&tab=Datatype",
			"traffic":  "#example=halo&tab=Traffic",
			"compare":  "#example=rput-rget-r3&tab=Compare&other=ib;0;protocol=rget;",
			"latency":  "#example=rput-rget-r3&tab=Latency",
			"scenario": "#example=window-lock&tab=Scenario",
			"race":     scenarioAt(racingPuts(t)) + "&tab=Findings",
			"threads":  scenarioAt(twoThreads),
		} {
			b.open(url + address)
			b.until("document.querySelector('#timeline[data-shows], .card:last-child [data-shows]')")
			if name == "message" {
				b.click(".row", "CTS")
			}
			for range 2 {
				b.settle()
				picture, err := b.screenshot()
				b.must(err)
				b.must(os.WriteFile(filepath.Join(*pictures, name+"-"+b.text("document.documentElement.dataset.theme")+"-"+filepath.Base(t.Name())+".png"), picture, 0o644))
				b.click("#theme", "")
			}
		}
	})
}
