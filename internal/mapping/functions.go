package mapping

import "github.com/itchyny/gojq"

// functions lists what jetferry adds to jq.
func functions() []gojq.CompilerOption { return nil }
