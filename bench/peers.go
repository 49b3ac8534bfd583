//go:build unix

package main

import (
	"path/filepath"
	"runtime"
	"strconv"

	"github.com/towline/towline/internal/testkit"
)

const jdbcDriver = "/usr/share/java/mariadb-java-client.jar"

// script returns the path of a file in bench/scripts.
func (r *trial) script(name string) string {
	return filepath.Join(testkit.Root(r), "bench", "scripts", name)
}

// spark is Spark on every core, with JDBC batches.
func spark(d dataset, input func(*trial, dataset) string) *side {
	python := filepath.Join(testkit.Cache, "spark", "bin", "python")
	s := loading("Spark", d, func(r *trial, db testkit.Database) {
		// spark-submit becomes the JVM, whose memory is then the one measured.
		variables := []string{"SPARK_LOCAL_IP=127.0.0.1", "PYSPARK_PYTHON=" + python, "SPARK_LOCAL_DIRS=" + r.TempDir()}
		r.record(r.startWith(variables, filepath.Join(filepath.Dir(python), "spark-submit"),
			"--master", "local[*]", "--driver-class-path", jdbcDriver, "--conf", "spark.ui.enabled=false",
			r.script("spark.py"), input(r, d), r.server.Addr, db.Name, d.table), 0)
	})
	s.needs = []string{python, "java", jdbcDriver}
	return s
}

// gnuParallel numbers the lines, pipes them through a Python program for each
// core and loads the result.
func gnuParallel(d dataset) *side {
	s := loading("GNU parallel, then LOAD DATA", d, func(r *trial, db testkit.Database) {
		r.time("bash", r.script("parallel.sh"), r.text(d), strconv.Itoa(runtime.NumCPU()),
			filepath.Join(r.TempDir(), "rows"),
			mysqlTool("mysql"), "--no-defaults", "-uroot", "-S", r.server.Socket, db.Name)
	})
	s.needs = []string{"parallel", "python3", mysqlTool("mysql")}
	return s
}

func bentoLines(d dataset) *side {
	return needingBento(loading("Bento", d, func(r *trial, db testkit.Database) {
		r.bento("bento-lines.yaml", db, r.text(d), "")
	}))
}

func bentoFeed(d dataset) *side {
	return needingBento(loading("Bento", d, func(r *trial, db testkit.Database) {
		r.bento("bento-feed.yaml", db, r.feed(d), "")
	}))
}

func bentoRefresh(table *refreshed) *side {
	return needingBento(&side{name: "Bento", run: func(r *trial) {
		table.refresh(r, func(db testkit.Database, d dataset) {
			r.bento("bento-feed.yaml", db, r.feed(d), "AS new ON DUPLICATE KEY UPDATE "+d.assignments("new.%s"))
		})
	}})
}

func needingBento(s *side) *side {
	s.needs = []string{"bento"}
	return s
}

func (r *trial) bento(config string, db testkit.Database, input, suffix string) {
	variables := []string{"INPUT=" + input, "DSN=" + dataSource(r.server.Addr, db.Name), "SUFFIX=" + suffix}
	r.record(r.startWith(variables, "bento", "-c", r.script(config)), 0)
}
