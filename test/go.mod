module github.com/skein/skein/test

go 1.26.0
