module github.com/skein/skein/services/workflow-runner

go 1.26.0
