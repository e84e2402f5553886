package demo

import "github.com/skein/skein/pkg/scripted"

func inspect(request *scripted.Request, pattern string) scripted.Reply {
	if request.Turn == 0 {
		return scripted.Use("glob", object{"pattern": pattern})
	}
	return scripted.Say(request.LastTool)
}

func work(request *scripted.Request) scripted.Reply { return inspect(request, "README*") }
