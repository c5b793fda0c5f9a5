package domain

// Outcome is what a database must save for one worker, in one transaction. The
// zero value saves nothing.
type Outcome struct {
	// Worker is the worker after the change, whether or not it is to be saved.
	Worker Worker
	// Save asks the database to save Worker, and Row as what the row now holds.
	Save bool
	// Row is what the workers row must hold; nil if there is to be none.
	Row *Row
	// WriteRow asks the database to write Row, and Worker.UpdatedAt. A row that does
	// not exist is inserted with Worker.ID and Worker.CreatedAt. It implies Save.
	WriteRow bool
	// Events are to be numbered and appended. Any event implies Save.
	Events []Event
}
