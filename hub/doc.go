// Package hub holds no code. Its folders let one place decide the tickets of several consoles.
//
// A ticket passes through them in this order:
//
//  1. client, in the console, signs the ticket with its literals masked and posts it.
//  2. server checks the signature, stores the ticket and queues it.
//  3. operator shows it to the human, in `lox run` or `lox approve`. Under `lox run` the exact
//     statement comes from the console over link, and must match the hash in the signed ticket.
//  4. server signs and stores the decision.
//  5. client, which polls, verifies the decision and lets the gate use it once.
//
// The hub approves nothing by itself. It only tells its consoles whether they are in auto mode,
// and each console applies its own rules.
//
// protocol defines the signed messages, in which a console is a "lock" and the place of a decision a "facade".
// supervisor is `lox run`, workspace lists a project's locks, and crosscheck is `lox audit verify`.
package hub
