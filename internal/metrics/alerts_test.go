package metrics

import (
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAlertsNameDeclaredMetrics(t *testing.T) {
	descriptions := make(chan *prometheus.Desc)
	go func() {
		prometheus.DefaultRegisterer.(*prometheus.Registry).Describe(descriptions)
		close(descriptions)
	}()
	name := regexp.MustCompile(`jetferry_\w+`)
	var declared []string
	for description := range descriptions {
		declared = append(declared, name.FindString(description.String()))
	}
	rules, err := os.ReadFile("../../deploy/alerts.yaml")
	require.NoError(t, err)
	named := name.FindAllString(string(rules), -1)
	require.NotEmpty(t, named)
	assert.Subset(t, declared, named)
}

func TestAlertsFireOnFaultsOnly(t *testing.T) {
	promtool, err := exec.LookPath("promtool")
	if err != nil {
		t.Skip("promtool is not installed")
	}
	out, err := exec.Command(promtool, "test", "rules", "testdata/alerts.yaml").CombinedOutput()
	assert.NoError(t, err, string(out))
}
