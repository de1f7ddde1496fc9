// Package connections tests sessions against real servers, bastions, poolers, keychains and Vault.
package connections
