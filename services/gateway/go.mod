module github.com/skein/skein/services/gateway

go 1.26.0

ignore ./web/node_modules
