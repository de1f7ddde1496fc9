// Package firstrun tests what a new user runs in an empty home: try, profile add, init and doctor.
package firstrun
