module github.com/skein/skein/services/session-projection

go 1.26.0
