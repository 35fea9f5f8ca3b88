package main

import (
	"os"
"time"
	"runtime/pprof"

	"github.com/jetferry/jetferry/internal/cli"
	"github.com/jetferry/jetferry/internal/connectors"
)

func main() {
	if p := os.Getenv("PROF"); p != "" {
		f, _ := os.Create(p)
		pprof.StartCPUProfile(f)
	}
	if p := os.Getenv("HEAP"); p != "" {
 go func(){ time.Sleep(22*time.Second); f,_:=os.Create(p); pprof.Lookup("heap").WriteTo(f,0); f.Close() }()
}
	code := cli.Main(cli.Jetferry, connectors.BuiltIn())
	pprof.StopCPUProfile()
	if p := os.Getenv("MEM"); p != "" {
		f, _ := os.Create(p)
		pprof.Lookup("allocs").WriteTo(f, 0)
	}
	os.Exit(code)
}
