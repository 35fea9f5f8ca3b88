package formats

import (
	"github.com/jetferry/jetferry/internal/item"
)

// A workbook is compressed, so a small one may unpack to any size. These limits bound all that is held in memory.
const (
	// maxDirectory is for the zip's list of parts.
	maxDirectory = 16 << 20
	maxRelations = 100_000
	// maxSmallPart and maxElements are for the styles and the list of sheets.
	maxSmallPart = 64 << 20
	maxElements  = 2_000_000
	// Excel allows some 250 number formats, each of 255 characters and four sections.
	maxFormats    = 10_000
	maxFormatSize = 1024
	maxSections   = 4
	// maxTextsPart is for the XML of the shared strings, and maxTextsSize for their text.
	maxTextsPart = 512 << 20
	maxTextsSize = 256 << 20
	// maxTag is for one tag with its attributes, and maxDepth for the elements that are open at once.
	maxTag   = 2 << 20
	maxDepth = 64
)

// Tests lower these, since reaching them takes seconds.
var (
	maxCellText = item.MaxSize
	maxTexts    = 10_000_000
	maxMerges   = 1_000_000
)

// A limitError refuses a workbook that is past a limit, and need not be damaged.
type limitError string

func (e limitError) Error() string { return string(e) }

var (
	errManyTexts = limitError("the distinct texts of the workbook are past the limit of 256 MiB or 10 million")
	errLargeText = limitError("a cell is " + item.ErrTooLarge.Error())
	errLargeTag  = limitError("an XML tag is larger than the limit of 2 MiB")
)
