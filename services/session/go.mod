module github.com/skein/skein/services/session

go 1.26.0
