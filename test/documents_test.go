package test

import "testing"

func TestNothingButRejectsAndNoTableYet(t *testing.T) {
	tryLoads(t, []fileLoad{
		{
			name: "arrays for records", files: list("a.json", `[["id","name"],[1,"a"]]`), args: "a.json",
			status: 3, counts: "read 2 rejected 2", query: "SELECT 1", rows: list("1"),
			rejects: list("1: the record is not a JSON object", "2: the record is not a JSON object"),
		},
		{
			name: "no JSON", files: list("a.jsonl", "not json\n"), args: "a.jsonl",
			status: 3, counts: "read 1 rejected 1", query: "SELECT 1", rows: list("1"), rejects: list("1: not valid JSON"),
		},
	})
}
