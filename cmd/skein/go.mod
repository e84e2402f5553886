module github.com/skein/skein/cmd/skein

go 1.26.0
