// Package separation tests locksql between real Unix accounts. They exist only in
// a private mount namespace, so the tests need root on Linux and leave the machine unchanged.
package separation
