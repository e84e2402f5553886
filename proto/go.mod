module github.com/skein/skein/proto

go 1.26.0
