// Package testkit gives tests and the benchmark real things to work with:
// databases, servers that can be killed, a faulty network and Towline's own
// programs as processes. It imports nothing else of Towline's, and nothing in
// the product imports it.
package testkit
