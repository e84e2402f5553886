module github.com/skein/skein/services/gateway

go 1.26.0
