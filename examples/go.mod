module github.com/skein/skein/examples

go 1.26.0
