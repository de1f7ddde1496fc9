// Package formats opens a sample of each format that a release has stored.
// A sample is never edited: a new format gets a new folder of testdata.
package formats
