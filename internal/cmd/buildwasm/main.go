// Command buildwasm writes the core's Wasm module to standard output, as replay builds it on first use.
package main

import (
	"context"
	"io"
	"log"
	"os"

	"github.com/rndv-project/rndv/wasmhost"
)

func main() {
	module, err := wasmhost.Module(context.Background(), io.Discard)
	if err == nil {
		_, err = os.Stdout.Write(module)
	}
	if err != nil {
		log.Fatal(err)
	}
}
