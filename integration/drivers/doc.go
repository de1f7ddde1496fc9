// Package drivers tests what a native client gets, beside what a direct connection gives.
package drivers
