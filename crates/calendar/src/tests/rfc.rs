//! The rules of RFC 5545, section 3.8.5.3, against the dates that it gives for them.

use super::{ical, time};
use crate::Calendar;

/// Each row has the first day, the rule, and the dates. A date repeats what it leaves out of the one
/// before, `a..b` is every day between, and `...` says that the rule goes on.
const DAYS: &str = "
19970902 FREQ=DAILY;COUNT=10 1997-09-02..11
19970902 FREQ=DAILY;UNTIL=19971224T000000Z 1997-09-02..30 10-01..31 11-01..30 12-01..23
19970902 FREQ=DAILY;INTERVAL=2 1997-09-02 04 06 08 10 12 14 16 18 20 22 24 26 28 30 10-02 ...
19970902 FREQ=DAILY;INTERVAL=10;COUNT=5 1997-09-02 12 22 10-02 12
19980101 FREQ=YEARLY;UNTIL=20000131T140000Z;BYMONTH=1;BYDAY=SU,MO,TU,WE,TH,FR,SA 1998-01-01..31 1999-01-01..31 2000-01-01..31
19980101 FREQ=DAILY;UNTIL=20000131T140000Z;BYMONTH=1 1998-01-01..31 1999-01-01..31 2000-01-01..31
19970902 FREQ=WEEKLY;COUNT=10 1997-09-02 09 16 23 30 10-07 14 21 28 11-04
19970902 FREQ=WEEKLY;UNTIL=19971224T000000Z 1997-09-02 09 16 23 30 10-07 14 21 28 11-04 11 18 25 12-02 09 16 23
19970902 FREQ=WEEKLY;INTERVAL=2;WKST=SU 1997-09-02 16 30 10-14 28 11-11 25 12-09 23 1998-01-06 20 02-03 17 ...
19970902 FREQ=WEEKLY;UNTIL=19971007T000000Z;WKST=SU;BYDAY=TU,TH 1997-09-02 04 09 11 16 18 23 25 30 10-02
19970902 FREQ=WEEKLY;COUNT=10;WKST=SU;BYDAY=TU,TH 1997-09-02 04 09 11 16 18 23 25 30 10-02
19970901 FREQ=WEEKLY;INTERVAL=2;UNTIL=19971224T000000Z;WKST=SU;BYDAY=MO,WE,FR 1997-09-01 03 05 15 17 19 29 10-01 03 13 15 17 27 29 31 11-10 12 14 24 26 28 12-08 10 12 22
19970902 FREQ=WEEKLY;INTERVAL=2;COUNT=8;WKST=SU;BYDAY=TU,TH 1997-09-02 04 16 18 30 10-02 14 16
19970905 FREQ=MONTHLY;COUNT=10;BYDAY=1FR 1997-09-05 10-03 11-07 12-05 1998-01-02 02-06 03-06 04-03 05-01 06-05
19970905 FREQ=MONTHLY;UNTIL=19971224T000000Z;BYDAY=1FR 1997-09-05 10-03 11-07 12-05
19970907 FREQ=MONTHLY;INTERVAL=2;COUNT=10;BYDAY=1SU,-1SU 1997-09-07 28 11-02 30 1998-01-04 25 03-01 29 05-03 31
19970922 FREQ=MONTHLY;COUNT=6;BYDAY=-2MO 1997-09-22 10-20 11-17 12-22 1998-01-19 02-16
19970928 FREQ=MONTHLY;BYMONTHDAY=-3 1997-09-28 10-29 11-28 12-29 1998-01-29 02-26 ...
19970902 FREQ=MONTHLY;COUNT=10;BYMONTHDAY=2,15 1997-09-02 15 10-02 15 11-02 15 12-02 15 1998-01-02 15
19970930 FREQ=MONTHLY;COUNT=10;BYMONTHDAY=1,-1 1997-09-30 10-01 31 11-01 30 12-01 31 1998-01-01 31 02-01
19970910 FREQ=MONTHLY;INTERVAL=18;COUNT=10;BYMONTHDAY=10,11,12,13,14,15 1997-09-10..15 1999-03-10..13
19970902 FREQ=MONTHLY;INTERVAL=2;BYDAY=TU 1997-09-02 09 16 23 30 11-04 11 18 25 1998-01-06 13 20 27 03-03 10 17 24 31 ...
19970610 FREQ=YEARLY;COUNT=10;BYMONTH=6,7 1997-06-10 07-10 1998-06-10 07-10 1999-06-10 07-10 2000-06-10 07-10 2001-06-10 07-10
19970310 FREQ=YEARLY;INTERVAL=2;COUNT=10;BYMONTH=1,2,3 1997-03-10 1999-01-10 02-10 03-10 2001-01-10 02-10 03-10 2003-01-10 02-10 03-10
19970101 FREQ=YEARLY;INTERVAL=3;COUNT=10;BYYEARDAY=1,100,200 1997-01-01 04-10 07-19 2000-01-01 04-09 07-18 2003-01-01 04-10 07-19 2006-01-01
19970519 FREQ=YEARLY;BYDAY=20MO 1997-05-19 1998-05-18 1999-05-17 ...
19970512 FREQ=YEARLY;BYWEEKNO=20;BYDAY=MO 1997-05-12 1998-05-11 1999-05-17 ...
19970313 FREQ=YEARLY;BYMONTH=3;BYDAY=TH 1997-03-13 20 27 1998-03-05 12 19 26 1999-03-04 11 18 25 ...
19970605 FREQ=YEARLY;BYDAY=TH;BYMONTH=6,7,8 1997-06-05 12 19 26 07-03 10 17 24 31 08-07 14 21 28 1998-06-04 ...
19970902 FREQ=MONTHLY;BYDAY=FR;BYMONTHDAY=13+EXDATE;TZID=America/New_York:19970902T090000 1998-02-13 03-13 11-13 1999-08-13 2000-10-13 ...
19970913 FREQ=MONTHLY;BYDAY=SA;BYMONTHDAY=7,8,9,10,11,12,13 1997-09-13 10-11 11-08 12-13 1998-01-10 02-07 03-07 04-11 05-09 06-13 ...
19961105 FREQ=YEARLY;INTERVAL=4;BYMONTH=11;BYDAY=TU;BYMONTHDAY=2,3,4,5,6,7,8 1996-11-05 2000-11-07 2004-11-02 ...
19970904 FREQ=MONTHLY;COUNT=3;BYDAY=TU,WE,TH;BYSETPOS=3 1997-09-04 10-07 11-06
19970929 FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-2 1997-09-29 10-30 11-27 12-30 1998-01-29 02-26 03-30 ...
19970805 FREQ=WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=MO 1997-08-05 10 19 24
19970805 FREQ=WEEKLY;INTERVAL=2;COUNT=4;BYDAY=TU,SU;WKST=SU 1997-08-05 17 19 31
20070115 FREQ=MONTHLY;BYMONTHDAY=15,30;COUNT=5 2007-01-15 30 02-15 03-15 30
";

/// The starts before `end`, on New York's clocks.
fn starts(day: &str, rule: &str, end: &str) -> Vec<String> {
    let rule = rule.replace('+', " ");
    let event = format!("DTSTART;TZID=America/New_York:{day}T090000 DURATION:PT1M RRULE:{rule}");
    let calendar = Calendar::parse(ical(&[&event]).as_bytes(), None).unwrap();
    let listing = calendar
        .expand(time("1990-01-01T00:00Z"), time(end))
        .unwrap();
    let zone = tidegate_api::time::zone("America/New_York", "").unwrap();
    let local = listing
        .events
        .iter()
        .map(|event| zone.to_datetime(event.start));
    local
        .map(|start| start.strftime("%F %R").to_string())
        .collect()
}

#[test]
fn days_agree_with_the_rfc() {
    for row in DAYS.trim().lines() {
        let words = Vec::from_iter(row.split(' '));
        let (mut expected, mut date) = (Vec::new(), "0000-00-00".to_owned());
        for word in words[2..].iter().filter(|word| **word != "...") {
            let (first, last) = word
                .split_once("..")
                .unwrap_or((word, &word[word.len() - 2..]));
            date.replace_range(10 - first.len().., first);
            for day in date[8..].parse::<u8>().unwrap()..=last.parse().unwrap() {
                expected.push(format!("{}{day:02} 09:00", &date[..8]));
            }
        }
        let mut found = starts(words[0], words[1], "2010-01-01T00:00Z");
        if row.ends_with("...") {
            found.truncate(expected.len());
        }
        assert_eq!(found, expected, "{row}");
    }
}

#[test]
fn times_of_day_agree_with_the_rfc() {
    let thirds =
        (9..17).flat_map(|hour| [0, 20, 40].map(|minute| format!("{hour:02}:{minute:02}")));
    let thirds = Vec::from_iter(thirds).join(" ");
    let two_days = format!("{thirds} {thirds}");
    for (rule, expected) in [
        // The RFC prints UNTIL as 17:00Z and still lists 15:00, which is 19:00Z. It means 17:00 local.
        (
            "FREQ=HOURLY;INTERVAL=3;UNTIL=19970902T210000Z",
            "09:00 12:00 15:00",
        ),
        (
            "FREQ=MINUTELY;INTERVAL=15;COUNT=6",
            "09:00 09:15 09:30 09:45 10:00 10:15",
        ),
        (
            "FREQ=MINUTELY;INTERVAL=90;COUNT=4",
            "09:00 10:30 12:00 13:30",
        ),
        (
            "FREQ=DAILY;BYHOUR=9,10,11,12,13,14,15,16;BYMINUTE=0,20,40",
            &two_days,
        ),
        (
            "FREQ=MINUTELY;INTERVAL=20;BYHOUR=9,10,11,12,13,14,15,16",
            &two_days,
        ),
    ] {
        let found = starts("19970902", rule, "1997-09-04T00:00Z");
        let found = Vec::from_iter(found.iter().map(|start| &start[11..]));
        assert_eq!(found.join(" "), expected, "{rule}");
    }
}
