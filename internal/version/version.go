// Package version names this build.
package version

// Current is replaced at link time in a release build.
var Current = "0.1.0-dev"
