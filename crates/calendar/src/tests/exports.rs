//! Files in the shapes that calendar programs export. They were written for these tests.

use super::{ical, in_2027};

const GOOGLE: &str = include_str!("exports/google.ics");
const OUTLOOK: &str = include_str!("exports/outlook.ics");
const NEXTCLOUD: &str = include_str!("exports/nextcloud.ics");

/// The same text with a fold after every `width` bytes, even inside a letter.
fn folded(text: &str, width: usize) -> Vec<u8> {
    let unfolded = text.replace("\n ", "").replace("\n\t", "");
    let lines = unfolded
        .lines()
        .map(|line| Vec::from_iter(line.as_bytes().chunks(width)).join(&b"\r\n "[..]));
    Vec::from_iter(lines).join(&b"\r\n"[..])
}

fn reads_as(text: &str, zone: &str, expected: &[&str]) {
    let utf16 = format!("\u{feff}{text}");
    let forms = [
        text.as_bytes().to_vec(),
        text.replace('\n', "\r\n").into_bytes(),
        text.replace('\n', "\r").into_bytes(),
        format!("\u{feff}{text}\n\n").into_bytes(),
        utf16.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        text.replace("\n 000", " \n 000").into_bytes(),
        folded(text, 1),
        folded(text, 7),
    ];
    for (index, bytes) in forms.iter().enumerate() {
        assert_eq!(in_2027(bytes, zone).unwrap(), expected, "form {index}");
    }
}

#[test]
fn google_calendar() {
    let expected = [
        "03-05T20:00 03-05T22:00 Database maintenance",
        "03-20T19:00 03-20T21:00 Database maintenance, moved",
        "03-26T19:00 03-26T21:00 Database maintenance",
        "11-25T05:00 11-30T05:00 Thanksgiving to Cyber Monday",
    ];
    reads_as(GOOGLE, "", &expected);
    let in_tokyo = in_2027(GOOGLE.as_bytes(), "Asia/Tokyo").unwrap();
    assert_eq!(
        in_tokyo[3],
        "11-24T15:00 11-29T15:00 Thanksgiving to Cyber Monday"
    );
}

#[test]
fn outlook() {
    let expected = [
        "01-28T23:00 01-29T23:00 Monatsabschluss",
        "02-24T23:00 02-25T23:00 Monatsabschluss vorgezogen",
        "03-13T17:00 03-13T18:00 Datacenter move",
        "03-14T16:00 03-14T17:00 Datacenter move",
        "03-30T22:00 03-31T22:00 Monatsabschluss",
        "06-01T03:30 06-01T04:30 Audit in Pune",
        "10-30T07:00 10-30T08:00 Inventur in München",
        "10-31T08:00 10-31T09:00 Inventur in München",
    ];
    reads_as(OUTLOOK, "Europe/Berlin", &expected);
    let in_utc = in_2027(OUTLOOK.as_bytes(), "").unwrap();
    assert_eq!(in_utc[4], "03-31T00:00 04-01T00:00 Monatsabschluss");
}

#[test]
fn nextcloud() {
    let expected = [
        "10-22T15:00 10-22T17:00 Clôture; équipe paiements",
        "11-05T16:00 11-05T18:00 Clôture; équipe paiements",
        "12-23T23:00 12-26T23:00 Noël",
    ];
    reads_as(NEXTCLOUD, "Europe/Paris", &expected);
}

#[test]
fn a_zone_with_a_vendors_prefix_is_known() {
    for (zone, start) in [
        (
            "/mozilla.org/20070129_1/America/Argentina/Salta",
            "07-01T15:00",
        ),
        (
            "/freeassociation.sourceforge.net/Europe/London",
            "07-01T11:00",
        ),
        ("\"tzone://Microsoft/Utc\"", "07-01T12:00"),
    ] {
        let text = ical(&[&format!(
            "DTSTART;TZID={zone}:20270701T120000 DURATION:PT1H"
        )]);
        assert_eq!(&in_2027(text.as_bytes(), "").unwrap()[0][..11], start);
    }
}
