package chatui

import (
	"context"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/skein/skein/cmd/skein/internal/progress"
	sessionv1 "github.com/skein/skein/proto/skein/session/v1"
)

func askingChat(width, height int) *chat {
	c := newChat(context.Background(), Options{})
	c.resize(width, height)
	c.inbox.post(&sessionv1.Interaction{
		Kind: "tool", Action: &sessionv1.ToolCall{Title: strings.Repeat("rm -r 字 ", 500)},
		Options: []*sessionv1.PermissionOption{{Name: strings.Repeat("Allow ", 60)}, {Name: "Refuse"}},
	})
	return c
}

func TestKeysMeantForTheDraftDoNotAnswerARequest(t *testing.T) {
	c, one := askingChat(80, 24), tea.KeyPressMsg{Code: '1', Text: "1"}
	r := c.inbox.asking()
	c.draw(time.Now())
	c.keyboard.press(one)
	c.keyboard.press(tea.KeyPressMsg{Code: tea.KeyEnter})
	if draft := c.composer.input.take(); r.answered || len(c.session.outbox.calls) > 0 || draft != "1" {
		t.Fatalf("answered: %v; calls: %d; draft: %q", r.answered, len(c.session.outbox.calls), draft)
	}
	c.draw(r.shown.Add(armAfter))
	if c.keyboard.press(one); !r.answered {
		t.Error("the request takes no answer after a pause")
	}
}

func TestTheViewLeavesRoomToPrintAtAnySize(t *testing.T) {
	for width := minWidth; width < 100; width += 13 {
		for height := progress.Margin + 1; height < 30; height++ {
			c := askingChat(width, height)
			c.composer.input.insert(strings.Repeat("word 字\n", 40))
			c.log.message.Write(strings.Repeat("streamed ", 900), width)
			for range 2 {
				rows := strings.Split(c.draw(time.Now()).Content, "\n")
				for _, row := range rows {
					if len(rows) > height-progress.Margin || ansi.StringWidth(row) > width {
						t.Fatalf("%d×%d: %d rows, with %q", width, height, len(rows), row)
					}
				}
				c.inbox.requests = nil
			}
		}
	}
}
