package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/jetferry/jetferry/internal/sqldb/sqltest"
)

// A browser is one tab of a headless Chromium.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func newBrowser(t *testing.T) browser {
	path, err := exec.LookPath("chromium")
	if err != nil {
		sqltest.Lacking(t, "chromium is not on PATH; install it to test the dashboard")
	}
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1200, 900), chromedp.WSURLReadTimeout(patience),
		chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		// As root, Chromium does not start with its sandbox.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	require.NoError(t, chromedp.Do(ctx, chromedp.Navigate("about:blank")))
	return browser{t, ctx}
}

func (b browser) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, patience)
	defer cancel()
	require.NoError(b.t, chromedp.Do(ctx, steps...))
}

// value evaluates JavaScript, and gives the result as text.
func (b browser) value(expression string) string {
	b.t.Helper()
	text, err := chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+expression+")"))
	require.NoError(b.t, err, expression)
	return text
}

func (b browser) until(expression string) {
	b.t.Helper()
	for deadline := time.Now().Add(patience); b.value("Boolean("+expression+")") != "true"; time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.t.Fatalf("gave up waiting for %s; the page shows:\n%s", expression, b.value("document.body.innerText"))
		}
	}
}

// sees waits until some visible element that matches the selector holds each text.
func (b browser) sees(selector string, texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		b.until(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && e.textContent.includes(%q))", selector, text))
	}
}

// press finds and presses a button in one step, since the page may redraw it at any time.
func (b browser) press(selector, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("[...document.querySelectorAll(%q)].some(e => e.checkVisibility() && !e.disabled && e.textContent === %q && !e.click())", selector, text))
}

// lacks waits until no visible element matches the selector.
func (b browser) lacks(selector string) {
	b.t.Helper()
	b.until(fmt.Sprintf("![...document.querySelectorAll(%q)].some(e => e.checkVisibility())", selector))
}

// texts gives the text of each element that matches the selector.
func (b browser) texts(selector string) (texts []string) {
	b.t.Helper()
	list := b.value(fmt.Sprintf("JSON.stringify([...document.querySelectorAll(%q)].map(e => e.textContent))", selector))
	require.NoError(b.t, json.Unmarshal([]byte(list), &texts))
	return texts
}
