package compact

const pageValues = 1024

// A List grows a page at a time, so it never holds two copies as a growing slice does.
type List[V any] struct {
	pages []*[pageValues]V
	count int
}

// Len is the number of values.
func (l *List[V]) Len() int { return l.count }

// At gives the place of a value, which never moves.
func (l *List[V]) At(i int) *V { return &l.pages[uint(i)/pageValues][uint(i)%pageValues] }

// Add appends a value.
func (l *List[V]) Add(value V) {
	if l.count%pageValues == 0 {
		l.pages = append(l.pages, new([pageValues]V))
	}
	*l.At(l.count) = value
	l.count++
}
