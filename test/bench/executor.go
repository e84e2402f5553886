package main

import (
	"bufio"
	"fmt"
	"os"
	"strconv"

	"github.com/tidwall/gjson"
)

// executorArgument makes this program the least that a coding agent can be: it repeats each task, over the Agent Client Protocol.
const executorArgument = "-as-executor"

func serveAsExecutor() {
	send := func(message object) {
		message["jsonrpc"] = "2.0"
		fmt.Println(encode(message))
	}
	input := bufio.NewReader(os.Stdin)
	for sessions := 0; ; {
		line, err := input.ReadString('\n')
		if err != nil {
			return
		}
		request, result := gjson.Parse(line), object{}
		switch request.Get("method").String() {
		case "initialize":
			result["protocolVersion"] = 1
		case "session/new":
			sessions++
			result["sessionId"] = strconv.Itoa(sessions)
		case "session/prompt":
			text := object{"type": "text", "text": findTask([]byte(line))}
			update := object{"sessionUpdate": "agent_message_chunk", "content": text}
			params := object{"sessionId": request.Get("params.sessionId").String(), "update": update}
			send(object{"method": "session/update", "params": params})
			result["stopReason"] = "end_turn"
		}
		if id := request.Get("id"); id.Exists() {
			send(object{"id": id.Value(), "result": result})
		}
	}
}
