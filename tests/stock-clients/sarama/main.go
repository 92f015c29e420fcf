// Obeys the orders in the README with sarama.
package main

import (
	"bufio"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/IBM/sarama"
)

type driver struct {
	bootstrap []string
	producers map[string]sarama.SyncProducer
	members   map[string]*member
}

func main() {
	d := driver{strings.Split(os.Args[1], ","), map[string]sarama.SyncProducer{}, map[string]*member{}}
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		// An order's last word may be left out.
		if err := d.obey(append(strings.Fields(orders.Text()), "")); err != nil {
			event("failed %v", err)
		} else {
			event("done")
		}
	}
}

func event(format string, values ...any) {
	fmt.Printf("event: "+format+"\n", values...)
}

func (d *driver) obey(words []string) (err error) {
	name := words[1]
	producer := d.producers[name]
	switch words[0] {
	case "producer":
		d.producers[name], err = sarama.NewSyncProducer(d.bootstrap, producerConfig(words[2]))
	case "send":
		record := sarama.ProducerMessage{Topic: words[2], Partition: number(words[3]), Value: sarama.StringEncoder(words[4])}
		_, _, err = producer.SendMessage(&record)
	case "begin":
		err = producer.BeginTxn()
	case "commit":
		err = producer.CommitTxn()
	case "abort":
		err = producer.AbortTxn()
	case "offset":
		offset := sarama.PartitionOffsetMetadata{Partition: number(words[4]), Offset: int64(number(words[5])), LeaderEpoch: -1}
		offsets := map[string][]*sarama.PartitionOffsetMetadata{words[3]: {&offset}}
		err = producer.AddOffsetsToTxnWithGroupMetadata(offsets, d.members[words[2]].identity.Load())
	case "consumer":
		d.members[name], err = startMember(d.bootstrap, name, words[2], words[3], words[4], words[5])
	case "close":
		err = d.members[name].close()
	default:
		err = fmt.Errorf("unknown order %q", words[0])
	}
	return err
}

func number(word string) int32 {
	parsed, err := strconv.ParseInt(word, 10, 32)
	if err != nil {
		panic(err)
	}
	return int32(parsed)
}

// By default sarama gives up long before any broker fails over.
const retries, backoff = 600, 100 * time.Millisecond

func baseConfig() *sarama.Config {
	config := sarama.NewConfig()
	config.Version = sarama.MaxVersion
	return config
}

func producerConfig(transactionalID string) *sarama.Config {
	config := baseConfig()
	config.Net.MaxOpenRequests = 1
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Producer.Return.Successes = true
	config.Producer.Partitioner = sarama.NewManualPartitioner
	config.Producer.Retry.Max, config.Producer.Retry.Backoff = retries, backoff
	config.Producer.Transaction.ID = transactionalID
	config.Producer.Transaction.Retry.Max, config.Producer.Transaction.Retry.Backoff = retries, backoff
	return config
}
