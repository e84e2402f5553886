module github.com/skein/skein/services/config

go 1.26.0
