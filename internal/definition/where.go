package definition

import "errors"

// EvaluateWhere reports whether `where` skips an item.
func (m *Migration) EvaluateWhere(value any) (skipped bool, err error) {
	if m.Where == nil {
		return false, nil
	}
	verdicts, err := m.Where.All(value)
	switch {
	case err != nil:
		return false, err
	case len(verdicts) > 1:
		return false, errors.New("jq gave several values where one is needed; wrap it in any(…) or all(…)")
	}
	// An expression such as select(…) says no by giving nothing.
	return len(verdicts) == 0 || verdicts[0] == nil || verdicts[0] == false, nil
}

// Skips is EvaluateWhere for callers that leave its error to be reported with the item.
func (m *Migration) Skips(value any) bool {
	skipped, _ := m.EvaluateWhere(value)
	return skipped
}
