package main

import (
	"errors"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
)

func TestARequestOutlastsAChangeOfControllerButNotARefusal(t *testing.T) {
	for _, last := range []*kerr.Error{kerr.TopicAlreadyExists, kerr.InvalidPartitions} {
		answers := []*kerr.Error{kerr.NotController, kerr.RequestTimedOut, last}
		err := untilDecided(t.Context(), "a topic is created", kerr.TopicAlreadyExists, func() (int16, error) {
			answer := answers[0]
			answers = answers[1:]
			return answer.Code, nil
		})
		if refused := last == kerr.InvalidPartitions; len(answers) > 0 || refused != errors.As(err, &hopeless{}) {
			t.Errorf("ending with %s gave %v, and left %d answers", last.Message, err, len(answers))
		}
	}
}
